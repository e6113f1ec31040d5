"""Fedlearner's workflow templates, as workflows of Kubernetes objects."""

from rota.formats.fedlearner.workflow import translate

__all__ = ["translate"]
