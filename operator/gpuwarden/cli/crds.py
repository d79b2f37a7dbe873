from gpuwarden.api.crd import crd_files


def crds() -> None:
    """Print gpuwarden's CustomResourceDefinitions.

    You need them only if you run the operator without Helm, since the chart installs them.

    Example: gpuwarden crds | kubectl apply -f -
    """
    print("---\n".join(crd_files().values()), end="")
