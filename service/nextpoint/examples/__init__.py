"""The example experiment files, by name, and the JSON Schema that they follow."""

from pathlib import Path

EXAMPLES = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.yaml"))}
SCHEMA = Path(__file__).with_name("spec.schema.json")
