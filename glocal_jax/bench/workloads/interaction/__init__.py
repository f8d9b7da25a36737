"""An interaction network, which passes each edge through an MLP, beside jraph's and PyG's."""
