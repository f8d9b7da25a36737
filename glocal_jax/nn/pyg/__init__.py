"""Convert PyG's layers to ours, and copy weights in either direction. PyG is never imported."""
