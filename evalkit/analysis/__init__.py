"""Questions asked of a stored run. Nothing here calls a model or draws."""
