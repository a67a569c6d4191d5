"""Prices, and what a load costs. It knows nothing of AWS clients."""
