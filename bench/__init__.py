BENCHMARKS: dict[str, object] = {}


def main() -> None: ...
