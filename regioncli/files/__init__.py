"""Reading and writing images, masks, annotations and video."""
