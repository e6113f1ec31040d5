"""Translates Fedlearner's workflow templates into workflows of Kubernetes objects."""

from rota.formats.fedlearner.workflow import translate

__all__ = ["translate"]
