"""Design, draws, tasks, clusters and the store. Its public names are in the top-level package."""
