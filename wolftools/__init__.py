"""A personal agent made of small Unix commands over one folder of markdown.

The public Python API is `wolftools.api`. Every other module is private.
"""

__version__ = "0.1.0"
