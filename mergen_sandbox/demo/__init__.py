"""A first analysis that needs no data and no model of your own."""
