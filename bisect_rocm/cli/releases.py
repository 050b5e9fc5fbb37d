"""The releases command."""

from __future__ import annotations

from bisect_rocm.cli import flags


def releases(
    good: flags.Good = None,
    bad: flags.Bad = None,
    source: flags.SourceFlag = None,
    image: flags.ImageFlag = None,
    registry: flags.RegistryFlag = None,
    apt_url: flags.AptUrl = None,
    apt_key: flags.AptKey = None,
    allow_unsigned: flags.AllowUnsigned = False,
    release: flags.ReleaseFlag = None,
    tarball_index: flags.TarballIndex = None,
    wheel_index: flags.WheelIndex = None,
    gfx: flags.Gfx = None,
    config: flags.Config = None,
    as_json: flags.Json = False,
) -> None:
    """List the releases that are available, and where each comes from.

    \b
    Examples:
      bisect-rocm releases --good 6.0 --bad 6.4
      bisect-rocm releases --source image --image rocm/pytorch --json
    """
    options = flags.options_of(config, locals())
    import json

    from bisect_rocm.cli.display import display, printable
    from bisect_rocm.sources.listing import available, origin

    with display() as progress:
        found = available(options, progress)
    if as_json:
        rows = [
            {"version": p.version, "source": p.source, "location": p.location, **p.details} for p in found
        ]
        print(json.dumps(rows, indent=2))
        return
    width = max((len(planned.version) for planned in found), default=0)
    for planned in found:
        print(printable(f"{planned.version:{width}}  {origin(planned)}"))
