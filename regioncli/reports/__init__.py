"""Tables, pictures and the review page."""
