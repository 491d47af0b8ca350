"""The well-known providers, written as entries of `providers` in the config. Keys are looked for in this order."""

from wolftools.workspace.jsontext import Json

EMBEDDED = "embedded"
EMBEDDED_DEFAULT = "Qwen/Qwen3-1.7B-GGUF"
EMBEDDED_LAST_RESORT = "HuggingFaceTB/SmolLM2-135M-Instruct"

FREE: Json = {"input": 0, "output": 0}


def _compatible(base_url: str, api_key_env: str, model: str, **more: object) -> Json:
    return {"base_url": base_url, "api_key_env": api_key_env, "model": model, "context_window": 128_000, **more}


PRESETS: dict[str, Json] = {
    "anthropic": {
        "api": "anthropic",
        "base_url": "https://api.anthropic.com",
        "api_key_env": "ANTHROPIC_API_KEY",
        "model": "claude-sonnet-5-6",
        "context_window": 200_000,
        "max_output": 16_384,
    },
    "openai": _compatible("https://api.openai.com/v1", "OPENAI_API_KEY", "gpt-6.1-terra", max_output=16_384),
    "gemini": _compatible(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        "gemini-flash-latest",
        max_output=16_384,
        quirks=["sign_calls"],
    ),
    "deepseek": _compatible(
        "https://api.deepseek.com", "DEEPSEEK_API_KEY", "deepseek-flash", quirks=["always_reasoning"]
    ),
    "openrouter": _compatible(
        "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "openrouter/auto", reports_cost=True
    ),
    "xai": _compatible("https://api.x.ai/v1", "XAI_API_KEY", "grok-4"),
    "kimi": _compatible("https://api.moonshot.ai/v1", "MOONSHOT_API_KEY", "kimi-k2.5"),
    "qwen": _compatible("https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY", "qwen-plus"),
    "zai": _compatible("https://api.z.ai/api/paas/v4", "ZAI_API_KEY", "glm-5"),
    "minimax": _compatible("https://api.minimax.io/v1", "MINIMAX_API_KEY", "MiniMax-M2.5"),
    "stepfun": _compatible("https://api.stepfun.ai/v1", "STEPFUN_API_KEY", "step-3.5-flash"),
    "mimo": _compatible("https://api.xiaomimimo.com/v1", "MIMO_API_KEY", "mimo-v2-flash"),
    "ollama": {"api": "ollama", "base_url": "http://127.0.0.1:11434", "price": FREE},
    EMBEDDED: {
        "model": EMBEDDED_DEFAULT,
        "context_window": 16_384,
        "max_output": 2048,
        "price": FREE,
        "models": {
            # Thinking would take minutes on a CPU.
            EMBEDDED_DEFAULT: {"extra_body": {"chat_template_kwargs": {"enable_thinking": False}}},
            EMBEDDED_LAST_RESORT: {
                "context_window": 4096,
                "max_output": 1024,
                "quirks": ["no_tools"],
                "extra_body": {"temperature": 0, "repeat_penalty": 1.1},
            },
        },
    },
}

# The variables by which each provider's own tools are pointed at another address.
ADDRESS_VARIABLES = {"openai": "OPENAI_BASE_URL", "anthropic": "ANTHROPIC_BASE_URL", "ollama": "OLLAMA_HOST"}
