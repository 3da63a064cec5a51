"""The host's settings: from arguments, then the environment, then `config.toml` in flowrun's home."""

import os
import tomllib
from datetime import date
from pathlib import Path
from typing import Annotated, Any

from platformdirs import user_data_path
from pydantic import BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict

from flowrun.errors import UsageError
from flowrun.hints import suggest


def _split(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings):
    """What the host decides. No flow or bundle can change these."""

    model_config = SettingsConfigDict(env_prefix="FLOWRUN_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=lambda: user_data_path("flowrun"))

    provider: str = ""
    model: str = ""
    base_url: str = ""
    api_key: SecretStr | None = None
    context_window: int | None = Field(None, ge=1024)
    model_concurrency: int | None = Field(None, ge=1)
    model_timeout: float = Field(300, gt=0)

    search: Names = ()
    searxng_url: str = ""
    allow_hosts: Names = ()
    allow_domains: Names = ()
    block_domains: Names = ()
    since: date | None = None
    until: date | None = None

    tools: Names | None = None

    token: SecretStr | None = None
    slots: int = Field(256, ge=1)  # how many queued runs one process runs at a time
    database_url: SecretStr | None = None
    temporal_address: str = ""

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[Any, ...]:
        home = init_settings().get("home") or os.environ.get("FLOWRUN_HOME") or user_data_path("flowrun")
        return init_settings, env_settings, _ConfigFile(Path(home).expanduser() / "config.toml")


class _ConfigFile:
    def __init__(self, path: Path) -> None:
        self.path = path

    def __call__(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self.path.read_text("utf-8-sig"))
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except (OSError, ValueError) as error:
            raise UsageError(f"{self.path}: {error}") from None


def load_settings(**given: Any) -> Settings:
    """Read the settings, with errors that name the setting and never show its value."""
    try:
        return Settings(**given)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        name = str(error["loc"][0])
        if error["type"] == "extra_forbidden":
            raise UsageError(f'no setting "{name}"; {suggest(name, Settings.model_fields)}') from None
        raise UsageError(f"setting {name} (FLOWRUN_{name.upper()}): {error['msg'].lower()}") from None
