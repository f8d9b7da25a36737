"""Our layers from PyG's."""
