package adapter

import (
	"regexp"
	"strings"

	"guardfs/internal/api"
)

// patchFiles lists what a patch in apply_patch's format does.
func patchFiles(dir directory, patch string) (files []api.HookFile) {
	for line := range strings.Lines(patch) {
		// A line of context starts with a space, whatever follows it.
		header, name, _ := strings.Cut(line, ":")
		name = strings.TrimSpace(name)
		switch header {
		case "*** Add File":
			files = append(files, dir.file(name, api.WriteFile)...)
		case "*** Update File":
			files = append(files, dir.file(name, api.EditFile)...)
		case "*** Delete File":
			files = append(files, dir.file(name, api.RemoveFile)...)
		case "*** Move to":
			if last := len(files) - 1; last >= 0 && name != "" && files[last].Path != dir.path(name) {
				files[last].Action = api.RemoveFile
				files = append(files, dir.file(name, api.WriteFile)...)
			}
		}
	}
	return files
}

// scriptPatches lists what the patches that a shell script gives to apply_patch
// do. It also reports whether the script is one such call and nothing else.
func scriptPatches(dir directory, script string) (files []api.HookFile, alone bool) {
	if !strings.Contains(script, "*** Begin Patch") {
		return nil, false
	}
	call := regexp.MustCompile(`(?s)(?:\bcd\s+('[^']*'|"[^"]*"|[^\s;&]+)\s*&&\s*)?\bapply_?patch\s*(?:<<[^\n]*\n|['"])\s*(\*\*\* Begin Patch.*?\n\*\*\* End Patch)(?:\n\w+)?`)
	for _, match := range call.FindAllStringSubmatch(script, -1) {
		dir = directory(dir.path(strings.Trim(match[1], `'"`)))
		files = append(files, patchFiles(dir, match[2])...)
		alone = match[0] == strings.TrimSpace(script) && !strings.HasSuffix(match[0], "*** End Patch")
	}
	return files, alone
}
