// Package page follows a Markdown page as a reader would, so that tests keep the docs true.
//
// It acts on three kinds of fenced block:
//   - A sh block runs as one script, and must succeed.
//   - In a console block, each command follows "$ ", and the lines after it must appear in its output.
//   - A yaml block whose first line is a comment with a file's name, such as "# app/web.yaml", is saved as that file.
package page

import (
	"fmt"
	"regexp"
	"strings"
)

// A Step is a script to run, or a file to save.
type Step struct {
	// Line counts from 1, and Section is the nearest heading above it.
	Line    int
	Section string
	// Text is the script, or the content of File if that is set.
	Text string
	File string
	// Shown holds the output that the page shows, without blank lines.
	Shown []string
}

var (
	heading  = regexp.MustCompile(`^#+ (.*)`)
	fileName = regexp.MustCompile(`^# (\S+\.yaml)$`)
	heredoc  = regexp.MustCompile(`(?:^|[^<])<<-? *['"]?(\w+)`)
	// A command goes on in the next line after a backslash, a pipe or &&.
	unfinished = regexp.MustCompile(`(\\|\||&&)$`)
)

// Parse returns the steps of a page in order.
func Parse(markdown string) (steps []Step, err error) {
	lines, section := strings.Split(markdown, "\n"), ""
	for index := 0; index < len(lines); index++ {
		if title := heading.FindStringSubmatch(lines[index]); title != nil {
			section = title[1]
		}
		// A block in a list is indented.
		indent, language, isFence := strings.Cut(lines[index], "```")
		if !isFence || strings.TrimSpace(indent) != "" {
			continue
		}
		first := Step{Line: index + 2, Section: section}
		var block []string
		for index++; index < len(lines) && lines[index] != indent+"```"; index++ {
			block = append(block, strings.TrimPrefix(lines[index], indent))
		}
		if index == len(lines) {
			return nil, fmt.Errorf("line %d: the block has no end", first.Line-1)
		}
		found, err := parseBlock(language, block, first)
		if err != nil {
			return nil, err
		}
		steps = append(steps, found...)
	}
	return steps, nil
}

func parseBlock(language string, block []string, step Step) ([]Step, error) {
	step.Text = strings.Join(block, "\n") + "\n"
	switch {
	case language == "sh":
		return []Step{step}, nil
	case language == "console":
		return parseConsole(block, step)
	case language == "yaml" && len(block) > 0:
		if name := fileName.FindStringSubmatch(block[0]); name != nil {
			step.File = name[1]
			return []Step{step}, nil
		}
	}
	return nil, nil
}

func parseConsole(block []string, first Step) (steps []Step, err error) {
	for index := 0; index < len(block); index++ {
		command, isCommand := strings.CutPrefix(block[index], "$ ")
		if !isCommand {
			if len(steps) == 0 {
				return nil, fmt.Errorf("line %d: output comes before any command", first.Line)
			}
			if last := &steps[len(steps)-1]; strings.TrimSpace(block[index]) != "" {
				last.Shown = append(last.Shown, block[index])
			}
			continue
		}
		step := Step{Line: first.Line + index, Section: first.Section, Text: command}
		for !isComplete(step.Text) {
			if index++; index == len(block) {
				return nil, fmt.Errorf("line %d: the command has no end", step.Line)
			}
			step.Text += "\n" + block[index]
		}
		steps = append(steps, step)
	}
	return steps, nil
}

func isComplete(command string) bool {
	if word := heredoc.FindStringSubmatch(command); word != nil {
		return strings.HasSuffix(command, "\n"+word[1])
	}
	return !unfinished.MatchString(command)
}
