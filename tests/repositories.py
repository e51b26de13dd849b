"""Constructed git repositories, whose benchmark takes as long as the file `cost` says."""

import os
import subprocess

BENCH = """#!/bin/sh
echo '# roofwatch: model=Llama-3-8B quant=Q4_K_M device="RTX 3090"'
echo "llama_print_timings: eval time = $(cat cost).$(($$ % 100)) ms / 128 runs"
"""


class Repo:
    def __init__(self, path, costs=()):
        self.path, self.hashes = path, []
        path.mkdir()
        self.git("init", "-b", "main")
        self.script("bench.sh", BENCH)
        self.hashes = [self.commit(cost, f"Change {number}") for number, cost in enumerate(costs)]

    def git(self, *arguments, **environment):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *map(str, arguments)]
        ended = subprocess.run(
            command, cwd=self.path, env=os.environ | environment, capture_output=True, text=True
        )
        assert ended.returncode == 0, ended.stderr
        return ended.stdout.strip()

    def script(self, name, text):
        (self.path / name).write_text(text)
        (self.path / name).chmod(0o755)

    def commit(self, cost, subject="Change", date="2026-03-01T12:00:00Z"):
        (self.path / "cost").write_text(str(cost))
        self.git("add", ".")
        self.git("commit", "--allow-empty", "-m", subject, GIT_COMMITTER_DATE=date)
        return self.git("rev-parse", "HEAD")
