"""What an audit costs."""

import shutil
from pathlib import Path

from .measuring import MCPASSAY, OUTSIDE, ROOT, row, typical

MODULE = """\
// Handles the orders of shop {number}.
import {{ request }} from '../client.js';

export async function order{number}_{part}(id, options = {{}}) {{
  const reply = await request(`/shops/{number}/orders/${{id}}`, {{ pageSize: options.pageSize ?? 50 }});
  if (!reply.ok) throw new Error(`The shop answered ${{reply.status}}: ${{reply.reason}}`);
  return reply.lines.map((line) => ({{ sku: line.sku, quantity: line.quantity, total: line.price * line.quantity }}));
}}
"""


def audit_tree() -> None:
    """Each file is about 2 KB of code, and every search has to read them all."""
    tree = Path("tree")
    shutil.copytree(ROOT / "examples/careful", tree)
    for number in range(10_000):
        file = tree / f"src/shops/{number // 100}/shop{number}.js"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(MODULE.format(number=number, part=part) for part in range(5)))
    cost = typical([MCPASSAY, "audit", str(tree)])
    row("`audit`, a tree of 10,000 files", cost.wall_ms, "ms", at_most=2000)
    row("`audit`, a tree of 10,000 files: peak memory", cost.peak_mib, "MiB")
    row(
        "`grep -r` for one pattern in that tree",
        typical(["grep", "-rqE", "api_?key", str(tree)], 5, (1,)).wall_ms,
        "ms",
    )


def audit_examples() -> None:
    Path("node_modules").symlink_to(OUTSIDE / "node_modules")
    for name, exit_code in [("careful", 0), ("careless", 1)]:
        shutil.copytree(ROOT / "examples" / name, name)
        cost = typical([MCPASSAY, "audit", "--config", f"{name}/mcpassay.yaml"], 1, (exit_code,))
        row(f"`audit`, the {name} example, source and server", cost.wall_ms / 1000, "s", at_most=60)


BENCHMARKS = [audit_tree, audit_examples]
