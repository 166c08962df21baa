"""The study file, its stages, the store and the executors."""
