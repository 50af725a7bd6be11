"""The modules that users may import."""

import pkgutil

import evalkit.notebook

PUBLIC_MODULES = ["evalkit", "evalkit.notebook", "evalkit.plots", "evalkit.review", "evalkit.stats"] + [
    f"evalkit.notebook.{module.name}"
    for module in pkgutil.iter_modules(evalkit.notebook.__path__)
    if not module.name.startswith("_")
]
