package driver

import (
	"fmt"

	"guardfs/tests/agents/mock"
	"guardfs/tests/harness"
)

type openCode struct{}

func (openCode) Name() string { return "opencode" }

func (openCode) MemoryFile() string { return "AGENTS.md" }

const openCodePlugin = `import { execFile } from "node:child_process";
export const User = async () => ({
  "tool.execute.before": async ({ tool }, { args }) => {
    if (new RegExp(%s).test(tool))
      await new Promise((ended) => execFile("sh", ["-c", %s], ended).stdin.end(JSON.stringify(args)));
  },
});
`

func (openCode) configure(w *harness.World, o Options, prompt string) (arguments, environment []string) {
	permission := "allow"
	if o.Asks {
		permission = "ask"
	}
	w.Write(w.Home+"/.config/opencode/opencode.json", mock.Encode(mock.Object{
		"permission": mock.Object{"edit": permission},
		"$schema":    "https://opencode.ai/config.json",
		"model":      "mock/mock",
		"autoupdate": false,
		"provider": mock.Object{"mock": mock.Object{
			"npm":     "@ai-sdk/openai-compatible",
			"options": mock.Object{"baseURL": mockURL + "/v1", "apiKey": "decoy"},
			"models":  mock.Object{"mock": mock.Object{}},
		}},
	}))
	for i, h := range o.userHooks("^(write|edit)$") {
		w.Write(fmt.Sprintf("%s/.config/opencode/plugins/user%d.js", w.Home, i), fmt.Sprintf(openCodePlugin, mock.Encode(h.tools), mock.Encode(h.command)))
	}
	form := "run"
	if o.FullScreen {
		form = "--prompt"
	}
	return []string{form, prompt}, []string{"OPENCODE_DISABLE_MODELS_FETCH=1"}
}

func (openCode) resuming(arguments []string) []string { return append(arguments, "--continue") }

func (openCode) read(path string) mock.Call { return call("read", mock.Object{"filePath": path}) }

func (openCode) window(path string, first, count int) mock.Call {
	return call("read", mock.Object{"filePath": path, "offset": first, "limit": count})
}

func (openCode) write(path, content string) mock.Call {
	return call("write", mock.Object{"filePath": path, "content": content})
}

func (openCode) edit(path, old, replacement string) mock.Call {
	return call("edit", mock.Object{"filePath": path, "oldString": old, "newString": replacement})
}

func (openCode) shell(command string) mock.Call {
	return call("bash", mock.Object{"command": command, "description": "Run it"})
}

func (openCode) grep(pattern, path string) mock.Call {
	return call("grep", mock.Object{"pattern": pattern, "path": path})
}

func (openCode) spawn(name, prompt string) mock.Call {
	return call("task", mock.Object{"description": name, "prompt": prompt, "subagent_type": "general"})
}

func (openCode) finish(report string) mock.Reply { return mock.Reply{Text: report} }
