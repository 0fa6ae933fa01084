"""`signsight doctor`."""

import click


@click.command()
def doctor() -> None:
    """Report versions, devices, clashing wheels and missing libraries.

    Exits with 1 if wheels clash or the default model does not run. Having no GPU is no fault.
    """
    from signsight_models.diagnosis import GPU_RUNTIMES, diagnose

    found = diagnose()
    click.echo(found.system)
    for name, version in found.packages.items():
        click.echo(f"  {name} {version}")
    click.echo(f"GPUs: {'; '.join(found.gpus) or 'none usable'}")
    for runtime in GPU_RUNTIMES:
        click.echo(f"  {runtime}: {found.unusable.get(runtime, 'ready')}")
    for clash in found.clashes:
        click.echo(f"Clash: {clash}")

    from signsight_models.detector import Detector

    detector = Detector()
    detector.warm_up()
    click.echo(f"The default model runs on {detector.engine}")
    click.get_current_context().exit(1 if found.clashes else 0)
