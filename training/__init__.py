"""Makes the fitted numbers again, calling the product's own feature code."""
