"""What a reviewed job stores: the plans of its shards, its differences and its judgement."""
