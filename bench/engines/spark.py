"""`spark-submit` of the least Java program, which starts sooner than PySpark, and `--archives`."""

from pathlib import Path

from bench.engines.engine import HOME, MEGABYTES, ONE_PER_NODE, Shipping
from bench.engines.venv_pack import FOLDER, run_command
from bench.environments import SCRIPTS
from tools.cluster import spark
from tools.shell import Word, output, remove

SETTINGS = {
    "spark.cores.max": 2,
    "spark.executor.cores": 1,
    "spark.executor.memory": f"{MEGABYTES}m",
    "spark.ui.enabled": "false",
}


class Spark(Shipping):
    kind = "spark"
    starter = "spark-submit"
    carrier = "--archives"
    # Spark unpacks a plain tar in Java, and there refuses a venv's link to its interpreter.
    archive_format = "tar.gz"
    muster_options = ONE_PER_NODE

    def __init__(self, exports: dict[str, str]) -> None:
        super().__init__(exports)
        self._home = Path(exports["SPARK_HOME"])
        self._jar = self.client / "run-command.jar"
        classes = self.client / "classes"
        output("javac", "-proc:none", "--class-path", self._home / "jars/*", "-d", classes, SCRIPTS / "RunCommand.java")
        output("jar", "--create", "--file", self._jar, "--main-class", "RunCommand", "-C", classes, ".")

    @staticmethod
    def install() -> None:
        spark.packages()

    def is_empty(self) -> bool:
        return not spark.state(self.exports["MUSTER_TEST_SPARK_WEB"])["coresused"]

    def clear_sandboxes(self) -> None:
        remove(*(folder for node in self.nodes for folder in node.glob("work/app-*")))

    def run_installed(self, script: str) -> str:
        return self._submit(f"cd {HOME} && {run_command(script)}")

    def run_packed(self, archive: Path, script: Path) -> str:
        return self._submit(run_command(script.name), "--archives", f"{archive}#{FOLDER}", "--files", script)

    def _submit(self, command: str, *options: Word) -> str:
        settings = [word for key, value in SETTINGS.items() for word in ("--conf", f"{key}={value}")]
        return output(self._home / "bin/spark-submit", *settings, *options, self._jar, command, env=self.exports)
