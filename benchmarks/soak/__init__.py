"""Many actions through real processes that keep being killed, judged by what the providers received."""
