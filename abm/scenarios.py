"""List the bundled scenarios and studies, or copy one out to edit."""

import argparse
import shutil
from pathlib import Path

from abm import cli


def main() -> None:
    parser = argparse.ArgumentParser("python -m abm.scenarios", description=__doc__)
    parser.add_argument("name", nargs="?", help="the one to copy, with the files that it needs")
    parser.add_argument("folder", nargs="?", default=".", help="default: the working folder")
    args = parser.parse_args()
    with cli.one_line_errors():
        print(copy(args.name, Path(args.folder)) if args.name else listing())


def listing() -> str:
    """Return each bundled file's name and the comment that heads it."""
    from abm.scenario.files import BUNDLED, bundled

    lines = []
    for title, folder in (("Scenarios", BUNDLED), ("Studies", BUNDLED / "studies")):
        lines += ["", title]
        paths = bundled(folder)
        for name, path in paths.items():
            comment = path.read_text("utf-8").partition("\n")[0].lstrip("# ")
            lines.append(f"  {name:{max(map(len, paths))}}  {comment}")
    return "\n".join(lines[1:])


def copy(name: str, folder: Path) -> Path:
    """Copy a file and those that it names, laid out as they were, and return where it now is."""
    from abm.scenario.errors import InputError, suggest
    from abm.scenario.files import BUNDLED, bundled, named_files

    known, name = bundled() | bundled(BUNDLED / "studies"), name.removesuffix(".toml")
    if name not in known:
        raise InputError(f"is not bundled; {suggest(name, known)}", source=name)
    sources = [known[name], *named_files(known[name])]
    copies = {
        source: folder / source.resolve().relative_to(BUNDLED.resolve()) for source in sources
    }
    for source, target in copies.items():
        if target.exists() and (target.is_dir() or target.read_bytes() != source.read_bytes()):
            raise InputError("exists already; give another folder", source=target)
    for source, target in copies.items():
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    return copies[known[name]]


if __name__ == "__main__":
    main()
