"""The agent that the settings ask for."""

from ralph_supervisor.agents.base import Agent
from ralph_supervisor.project import Project
from ralph_supervisor.settings.table import Settings


def agent_for(settings: Settings, project: Project) -> Agent:
    """Starts nothing, and loads only the agent in use."""
    match settings.tool:
        case "claude":
            from ralph_supervisor.agents.claude.agent import Claude

            return Claude(settings, project)
        case "codex":
            from ralph_supervisor.agents.codex.agent import Codex

            return Codex(settings, project)
        case "amp":
            from ralph_supervisor.agents.amp.agent import Amp

            return Amp(settings, project)
        case "custom":
            from ralph_supervisor.agents.custom.agent import Custom

            return Custom(settings, project)
