"""This package holds the prices, and works out what a load costs. It knows nothing of AWS clients."""
