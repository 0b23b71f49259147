"""Words an export's metadata."""

from collections.abc import Mapping
from typing import Any

from orchestrator.catalogue.shapes import show_shapes


def describe_export(metadata: Mapping[str, Any]) -> str:
    """Such as `ViTModel on 1x3x224x224; 412 of 440 operators (94%) delegated, in 13 calls`."""
    shapes = show_shapes(metadata.get("input_shapes", ()))
    further = [one["input_shapes"] for one in metadata.get("examples", ()) if one["method"] != "forward"]
    shapes = " and ".join([shapes, *map(show_shapes, further)])
    shapes = f"up to {shapes}" if metadata.get("examples") and not further else shapes
    model = " on ".join(filter(None, (metadata.get("architecture"), shapes)))
    model += f", without {metadata['left_out']}" if metadata.get("left_out") else ""
    calls, share = metadata["delegate_calls"], metadata["delegated_share"] or 0
    delegated = f"{metadata['delegated_operators']} of {metadata['operators']} operators delegated"
    return "; ".join(filter(None, (model, f"{delegated} ({share:.0%}), in {calls} call{'s' * (calls != 1)}")))


def missing_weights(metadata: Mapping[str, Any]) -> str | None:
    if not (names := metadata.get("missing_weights")):
        return None
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return f"The checkpoint lacks {', '.join(names[:3])}{more}, so those weights are random"
