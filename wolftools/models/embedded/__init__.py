"""A model that runs inside this process, through llama.cpp. Needs the extra `local`."""
