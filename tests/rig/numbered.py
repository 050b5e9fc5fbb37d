"""Releases that differ only in a number, for hunts whose reproducer plays the history itself."""

# Shell words for a release's place in the range, from 0.
NUMBER = "$(cat $ROCM_PATH/lib/libamdhip64.so.5)"


def numbered_releases(folder, count):
    """Write 5.0.0, 5.1.0 and so on, and give the options of a hunt from the first to the last."""
    trees = {f"5.{number}.0": folder / f"release-{number}" for number in range(count)}
    for number, (version, tree) in enumerate(trees.items()):
        for name, text in {".info/version": f"{version}\n", "lib/libamdhip64.so.5": str(number)}.items():
            (tree / name).parent.mkdir(parents=True)
            (tree / name).write_text(text)
    return {"source": "dir", "release": trees, "good": "5.0.0", "bad": version, "no_components": True}
