"""The one runner. It needs a prepared `Folder`, git, and nothing from the network."""
