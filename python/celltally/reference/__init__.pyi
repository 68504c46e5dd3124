from .reference import Reference as Reference
