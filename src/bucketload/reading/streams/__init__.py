"""Turns bytes into text: it unpacks them, decodes them and limits their size."""
