"""CLTS applied to the cells themselves."""
