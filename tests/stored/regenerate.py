"""Write the files that follow from the code: `python -m tests.stored.regenerate [--stored]`.

These are the certificate's schema and the table of trusted files. `--stored` adds the samples of
the present format. Once a release has written a version, its samples stay as they are.
"""

import json
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pandas as pd

import cfsolve
from cfsolve.proof.certificate import VERSION, Document

STORED = Path(__file__).parent
ROOT = STORED.parents[1]
PAGE = ROOT / "docs" / "certificates.md"
TABLE = re.compile(
    r"(?<=\| Part \| Lines \| Files, with their lines \|\n\|---\|---\|---\|\n)(\|.*\n)*"
)

# In reading order. A file goes to the first part whose pattern fits it.
PARTS = {
    "What is claimed": "verification proof/certificate proof/migration proof/claims",
    "The check": "proof/verifier proof/replay proof/evidence proof/checker proof/boxes "
    "proof/leaves proof/needs proof/trees proof/profiles proof/.*",
    "The spec's meaning": "problem/",
    "The model's reading": "models/",
    "The spec's and the table's text": "spec/ tables/",
    "Shared": ".*",
}


def inputs():
    return STORED / "model.txt", pd.read_csv(STORED / "data.csv"), STORED / "spec.yaml"


def loaded_modules():
    """What a new process has loaded once it has verified one certificate, with the files."""
    script = f"""
import json, sys, pandas, pathlib, cfsolve
here = pathlib.Path({str(STORED)!r})
given = here / "model.txt", pandas.read_csv(here / "data.csv"), here / "spec.yaml"
assert cfsolve.verify(here / "certificate-optimal.json", *given).proved
print(json.dumps({{name: getattr(each, "__file__", None) for name, each in sys.modules.items()}}))
"""
    return json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=ROOT))


def trusted_files(modules):
    """The lines of the package's files among those: by folder, but for the checker's own."""
    paths = [Path(file) for name, file in modules.items() if name.split(".")[0] == "cfsolve"]
    package, lines = Path(modules["cfsolve"]).parent, Counter()
    for path in sorted(paths):
        name = path.relative_to(package).as_posix()[:-3]
        lines[re.sub(r"^(?!proof/)(\w+/).*", r"\1", name)] += path.read_bytes().count(b"\n")
    return lines


def trusted_table(files):
    left, lines = dict(files), []
    for part, patterns in PARTS.items():
        own = {}
        for pattern in patterns.split():
            own |= {name: left.pop(name) for name in list(left) if re.fullmatch(pattern, name)}
        listed = ", ".join(f"`{name}` {size}" for name, size in own.items())
        lines.append(f"| {part} | {sum(own.values()):,} | {listed} |\n")
    return "".join(lines) + f"| All | {sum(files.values()):,} | |\n"


def write_samples():
    """The questions of version 1's certificates, and an audit of the data's first rows."""
    model, data, spec = inputs()
    explainer, folder = cfsolve.Explainer(model, data, spec), STORED / f"version-{VERSION}"
    shutil.rmtree(folder, ignore_errors=True)
    for path in STORED.glob("certificate-*.json"):
        old = json.loads(path.read_text())
        options = {"plans": old["plans_asked"], "budget": old["result"]["budget"]}
        explainer.certify(data.loc[[old["result"]["index"]]], **options).save(folder / path.name)
    explainer.audit(data.iloc[:8], by="home", out=folder / "audit")


if __name__ == "__main__":
    schema = json.dumps(Document.model_json_schema(), indent=1)
    (ROOT / "docs" / "certificate.schema.json").write_text(schema + "\n")
    table = trusted_table(trusted_files(loaded_modules()))
    PAGE.write_text(TABLE.sub(table, PAGE.read_text("utf-8")), "utf-8")
    if "--stored" in sys.argv:
        write_samples()
