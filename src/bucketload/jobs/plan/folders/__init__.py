"""The part of the first step that plans a folder, whose parts load as one job."""
