"""The checks of `feedloom doctor`. None of them changes anything."""
