"""The 21 sea-ice series and how they lie next to each other."""

HEMISPHERES = ("north", "south")
NORTHERN = (
    "baffin",
    "barents",
    "beaufort",
    "bering",
    "canadian-archipelago",
    "central-arctic",
    "chukchi",
    "east-siberian",
    "greenland",
    "hudson",
    "kara",
    "laptev",
    "okhotsk",
    "st-lawrence",
)
SOUTHERN = ("bell-amundsen", "indian", "pacific", "ross", "weddell")
TARGETS = HEMISPHERES + NORTHERN + SOUTHERN
# Where the September edge lies.
INNER_SEAS = ("beaufort", "canadian-archipelago", "chukchi", "east-siberian", "kara", "laptev")

# Each ring runs eastwards and closes on itself.
_RINGS = (
    (
        "greenland",
        "barents",
        "kara",
        "laptev",
        "east-siberian",
        "chukchi",
        "beaufort",
        "canadian-archipelago",
        "baffin",
    ),
    ("weddell", "indian", "pacific", "ross", "bell-amundsen"),
)
WESTERN_NEIGHBOUR = {region: ring[i - 1] for ring in _RINGS for i, region in enumerate(ring)} | {
    "bering": "okhotsk",
    "central-arctic": "laptev",
    "st-lawrence": "hudson",
}
EASTERN_NEIGHBOUR = {ring[i - 1]: region for ring in _RINGS for i, region in enumerate(ring)} | {
    "bering": "chukchi",
    "central-arctic": "barents",
    "hudson": "baffin",
    "okhotsk": "bering",
    "st-lawrence": "baffin",
}
HEMISPHERE = {target: "south" if target in ("south", *SOUTHERN) else "north" for target in TARGETS}


def columns(*targets: str) -> list[int]:
    """Where the targets lie in an array of all series."""
    return [TARGETS.index(target) for target in targets]
