"""Tasks, the store, executors and publishing. Nothing here knows of models or brains."""
