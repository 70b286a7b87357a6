"""IPSO-BP: a small network, trained on labelled traffic by a swarm and back-propagation."""

from typing import TYPE_CHECKING

from netwarden import lazy

if TYPE_CHECKING:
    from netwarden_ipso_bp.estimator import IpsoBpClassifier

__all__ = ["IpsoBpClassifier"]
__getattr__ = lazy.exports(__name__, {"estimator": __all__})
