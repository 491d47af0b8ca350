"""What starts the timers: systemd, cron, or a loop in the foreground."""
