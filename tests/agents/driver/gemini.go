package driver

import (
	"guardfs/tests/agents/mock"
	"guardfs/tests/harness"
)

type gemini struct{}

func (gemini) Name() string { return "gemini" }

func (gemini) MemoryFile() string { return "GEMINI.md" }

func (gemini) configure(w *harness.World, o Options, prompt string) (arguments, environment []string) {
	w.Write(w.Home+"/.gemini/settings.json", mock.Encode(mock.Object{
		"security": mock.Object{"auth": mock.Object{"selectedType": "gemini-api-key"}},
		"hooks":    hookSettings("BeforeTool", o.userHooks("write_file|replace")),
		"privacy":  mock.Object{"usageStatisticsEnabled": false},
		"general":  mock.Object{"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
	}))
	w.Write(w.Home+"/.gemini/trustedFolders.json", mock.Encode(mock.Object{w.Workspace: "TRUST_FOLDER"}))
	form := "--prompt"
	if o.FullScreen {
		form = "--prompt-interactive"
	}
	mode := "yolo"
	if o.Asks {
		mode = "default"
	}
	// A named model saves the request that chooses one.
	return []string{"--model", "gemini-2.5-pro", "--approval-mode", mode, form, prompt},
		[]string{"GOOGLE_GEMINI_BASE_URL=" + mockURL, "GEMINI_API_KEY=decoy"}
}

func (gemini) resuming(arguments []string) []string { return append(arguments, "--resume", "latest") }

func (gemini) read(path string) mock.Call { return call("read_file", mock.Object{"file_path": path}) }

func (gemini) window(path string, first, count int) mock.Call {
	return call("read_file", mock.Object{"file_path": path, "start_line": first, "end_line": first + count - 1})
}

func (gemini) write(path, content string) mock.Call {
	return call("write_file", mock.Object{"file_path": path, "content": content})
}

func (gemini) edit(path, old, replacement string) mock.Call {
	return call("replace", mock.Object{"file_path": path, "instruction": "Replace it.", "old_string": old, "new_string": replacement})
}

func (gemini) shell(command string) mock.Call {
	return call("run_shell_command", mock.Object{"command": command})
}

func (gemini) grep(pattern, path string) mock.Call {
	return call("grep_search", mock.Object{"pattern": pattern, "dir_path": path})
}

func (gemini) spawn(_, prompt string) mock.Call {
	return call("invoke_agent", mock.Object{"agent_name": "generalist", "prompt": prompt})
}

func (gemini) finish(report string) mock.Reply {
	return mock.Reply{Calls: []mock.Call{call("complete_task", mock.Object{"result": mock.Object{"response": report}})}}
}
