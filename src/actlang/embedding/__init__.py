"""The Embedding type: neighbours, clusters, storage and export."""
