"""Data sets: one model of images and their regions, and a module for each format that holds them."""
