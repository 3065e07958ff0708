"""Feedloom: a self-hosted home-timeline service."""

from importlib.metadata import version

__version__ = version("feedloom")
