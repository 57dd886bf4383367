statuses: ["To Do", "Checking", "Live"]
