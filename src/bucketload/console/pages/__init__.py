"""The console's pages. Each module has one blueprint, and `app.py` lists them."""
