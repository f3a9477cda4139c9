"""The public functions. They take arrays as models give them, and hand the algorithms one strict form."""
