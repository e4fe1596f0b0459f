"""Typed settings: defaults, then a YAML recipe, then `key=value` overrides."""

import difflib
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from evo2.errors import Evo2Error

PACKAGE = Path(__file__).parent
# A wheel carries the recipes inside the package; a checkout has them beside it.
RECIPES = (PACKAGE / "shipped" if (PACKAGE / "shipped").is_dir() else PACKAGE.parent) / "recipes"


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                (nearest,) = difflib.get_close_matches(str(key), cls.model_fields, n=1, cutoff=0)
                raise ValueError(f"unknown key '{key}'; did you mean '{nearest}'?")
        return given


class Tasks(Section):
    format: Literal["table", "locomo", "mbpp", "humaneval", "synthetic"] = "table"
    path: Path | None = None
    grader: str | None = None  # table only: exact, f1, numeric or FILE.py:FUNCTION
    description: str = ""
    test: float | Literal["official"] = 0.2
    per_group: PositiveInt | None = None
    categories: list[Literal[1, 2, 3, 4, 5]] = [1, 2, 3, 4]  # locomo only
    conversations: PositiveInt = 80  # synthetic only
    seed: int = 0  # synthetic only

    @field_validator("test", mode="wrap")
    @classmethod
    def be_a_share(cls, given: Any, parse: Callable[[Any], Any]) -> Any:
        with suppress(ValidationError):
            if (test := parse(given)) == "official" or 0 <= test < 1:
                return test
        raise ValueError("must be a share from 0 to less than 1, or official")

    @model_validator(mode="after")
    def fit_the_format(self) -> Self:
        if self.path is None and self.format != "synthetic":
            raise ValueError(f"the {self.format} format needs a file: set tasks.path")
        if self.grader and self.format != "table":
            raise ValueError(f"the {self.format} format brings its own grader: remove tasks.grader")
        return self


class Price(Section):
    """US dollars for a million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat


class Model(Section):
    model: str
    base_url: str | None = None  # None loads the model in this process
    api_key_env: str | None = None
    adapter: Path | None = None
    load_adapter: bool = False  # into the vLLM server at base_url
    options: dict[str, Any] = {}  # defaults for every request
    prefill: Literal["vllm", "llama.cpp"] | None = None  # None asks the endpoint what it is
    price: Price | None = None
    timeout: PositiveFloat = 600
    patience: NonNegativeFloat = 600

    def usd(self, read: int, written: int) -> float:
        return (read * self.price.input + written * self.price.output) / 1e6 if self.price else 0

    @field_validator("base_url")
    @classmethod
    def be_a_url(cls, url: str | None) -> str | None:
        if url is not None and not re.fullmatch(r"https?://[^\s/@?][^\s@?]*", url):
            raise ValueError("must look like http://localhost:8000/v1, with no password or query")
        return url and url.rstrip("/")

    @field_validator("api_key_env")
    @classmethod
    def be_a_name(cls, name: str | None) -> str | None:
        if name is not None and not name.isidentifier():
            raise ValueError("must be the name of an environment variable, not the key itself")
        return name


class Limits(Section):
    """For one rollout. Sizes are in MiB."""

    seconds: PositiveFloat = 300
    calls: PositiveInt = 100
    tokens: PositiveInt = 1_000_000
    memory: PositiveInt = 2048
    disk: PositiveInt = 256
    output: PositiveInt = 8
    processes: PositiveInt = 128


class AgentLimits(Limits):
    """For one run of evolver.command. Its seconds include the time in model calls."""

    seconds: PositiveFloat = 1200
    tokens: PositiveInt = 4_000_000
    memory: PositiveInt = 8192
    output: PositiveInt = 64
    processes: PositiveInt = 512


class Evolver(Model):
    model: str = ""
    kind: Literal["model", "random", "inbox", "command"] = "model"
    edits: Literal["free", "unit"] | None = None  # None: unit for a small in-process model
    context: PositiveInt | None = None
    max_tokens: PositiveInt | None = None
    traces: NonNegativeInt = 4
    command: str = ""  # this and the next two are for the kind `command`
    mounts: list[Path] = []
    limits: AgentLimits = AgentLimits()

    @property
    def is_trainable(self) -> bool:
        return self.kind == "model" and (self.load_adapter or not self.base_url)

    @model_validator(mode="after")
    def fit_the_kind(self) -> Self:
        if not self.model and (self.kind == "model" or (self.kind == "command" and self.base_url)):
            raise ValueError("set evolver.model")
        if self.kind == "command" and not self.command.strip():
            raise ValueError("set evolver.command")
        if self.kind == "model" and self.command:
            raise ValueError("evolver.command needs evolver.kind=command")
        return self


class Search(Section):
    policy: Literal["evo2", "hgm", "dgm", "sica", "gea", "best-of-n", "paper"] = "evo2"
    reflect: bool = True
    graft: bool = True
    label: bool | None = None  # None: if the evolver is loaded in this process
    cost: NonNegativeFloat = 0  # the score that the seed's tokens for a task are worth
    concurrency: PositiveInt = 32
    seed: int = 0
    siblings: PositiveInt = 1
    race: PositiveInt = 64
    panel: PositiveInt = 24


class Workers(Section):
    kind: Literal["local"] = "local"


class Budget(Section):
    tokens: PositiveInt | None = None
    usd: PositiveFloat | None = None
    hours: PositiveFloat | None = None
    proposals: PositiveInt | None = None


class Sft(Section):
    examples: PositiveInt = 2000
    per_prompt: PositiveInt = 2
    epochs: PositiveInt = 2
    batch: PositiveInt = 4
    learning_rate: PositiveFloat = 1e-4


class Grpo(Section):
    steps: PositiveInt = 50
    group: Annotated[int, Field(ge=2)] = 8
    learning_rate: PositiveFloat = 2e-5
    batch: PositiveInt | None = None  # replies in one pass; None: all, where they share a prompt
    vllm_memory: Annotated[float, Field(gt=0, lt=1)] | None = None  # the GPU's share for vLLM

    @model_validator(mode="after")
    def divide_the_group(self) -> Self:
        if self.group % (self.batch or 1):
            raise ValueError("batch must divide group")
        return self


class Offline(Section):
    epochs: PositiveInt = 1
    kl: PositiveFloat = 0.02


class Promotion(Section):
    parents: NonNegativeInt = 8  # 0 promotes every checkpoint untried
    replies: PositiveInt = 8
    tasks: Annotated[int, Field(ge=2)] = 24


class Train(Section):
    rounds: NonNegativeInt = 1
    rank: PositiveInt = 16
    gradient_checkpointing: bool = True
    sft: Sft = Sft()
    grpo: Grpo = Grpo()
    offline: Offline = Offline()
    promotion: Promotion = Promotion()


class Recipe(Section):
    harness: Path
    tasks: Tasks
    executor: Model
    evolver: Evolver | None = None
    search: Search = Search()
    limits: Limits = Limits()
    workers: Workers = Workers()
    budget: Budget = Budget()
    train: Train = Train()

    def need_evolver(self) -> Evolver:
        if self.evolver is None:
            raise Evo2Error("The recipe names no evolver: set evolver.model.")
        return self.evolver


def load_recipe(recipe: str | Path, overrides: Iterable[str] = ()) -> Recipe:
    """Read a recipe by its path or its shipped name."""
    path = Path(recipe) if Path(recipe).is_file() else RECIPES / f"{recipe}.yaml"
    if not path.is_file():
        shipped = ", ".join(sorted(file.stem for file in RECIPES.glob("*.yaml")))
        raise Evo2Error(f"No recipe file '{recipe}'. The shipped recipes are: {shipped}.")
    settings = _parse(path.read_bytes(), str(path))
    if not isinstance(settings, dict):
        raise Evo2Error(f"{path} is not a recipe: it needs the keys harness, tasks and executor.")
    return with_overrides(_anchor(settings, path.parent), overrides)


def with_overrides(settings: dict[str, Any], overrides: Iterable[str]) -> Recipe:
    """Paths in overrides are relative to the working directory."""
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise Evo2Error(f"'{override}' is not a setting: write key=value, as in search.seed=1.")
        change = _parse(text, f"'{override}'")
        for part in reversed(key.split(".")):
            change = {part: change}
        settings = _merge(settings, change)
    try:
        return Recipe.model_validate(_anchor(settings, Path.cwd()))
    except ValidationError as error:
        problems = [
            ".".join(map(str, problem["loc"] or ["recipe"]))
            + f": {problem['msg'].removeprefix('Value error, ')}"
            for problem in error.errors()
        ]
        raise Evo2Error("Bad recipe. " + "; ".join(problems)) from None


class _Loader(yaml.SafeLoader):
    """Reads 1e-4 as a number, and refuses a repeated key instead of keeping the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        for key, _ in node.value:
            if keys.count(key.value) > 1:
                raise yaml.YAMLError(f"'{key.value}' appears twice, line {key.start_mark.line + 1}")
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"\d+(\.\d*)?[eE][-+]?\d+$"), list("0123456789")
)


def _parse(text: str | bytes, source: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise Evo2Error(f"{source} is not valid YAML: {' '.join(str(error).split())}") from None


def _merge(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: _merge(old.get(key), value) for key, value in new.items()}


def _anchor(section: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Make the paths among the settings absolute."""
    anchored = dict(section)
    for key, value in section.items():
        if isinstance(value, dict) and key != "options":
            anchored[key] = _anchor(value, folder)
        elif isinstance(value, list) and key == "mounts":
            anchored[key] = [str((folder / os.path.expanduser(str(p))).resolve()) for p in value]
        elif isinstance(value, str) and key in ("harness", "path", "adapter", "grader", "model"):
            path = folder / os.path.expanduser(value)
            is_name = (key == "grader" and ".py" not in value) or (
                key == "model"
                and (not value or section.get("base_url") or not any(path.glob("*config.json")))
            )
            anchored[key] = value if is_name else str(path.resolve())
    return anchored
