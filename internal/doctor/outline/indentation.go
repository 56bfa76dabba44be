package outline

import (
	"strings"

	"github.com/natron-fleet/natron/internal/lazy"
	"github.com/natron-fleet/natron/value"
)

// maxDepth is the depth past which YAML is refused.
const maxDepth = 200

var (
	keyPattern = lazy.Regexp(`^("[^"]*"|'[^']*'|[^\s"'\[{#|>].*?)\s*:(?:\s+|$)`)
	// decoration is an anchor, a tag or a comment before a value.
	decoration = lazy.Regexp(`^(?:[&!]\S*\s*)*(?:#.*)?`)
)

// level is a node that is still open. Its rank is twice its column, and one more for an item, since a
// list may stand as far left as its key.
type level struct {
	*Node
	rank int
	// written is its scalar so far, line by line.
	written []string
}

// Flaws are the lines that an outline cannot place.
type Flaws struct {
	// Computed lines have states or arguments that are wholly a hole.
	Computed []Place
	// Tabbed lines are indented with a tab, which YAML refuses.
	Tabbed []Place
}

// nesting reads lines by their indentation alone. No YAML library will do: the lines of two branches
// together are seldom valid YAML.
type nesting struct {
	open []level
	Flaws
}

func nest(lines []*line) (*Node, Flaws) {
	root := &Node{}
	n := nesting{open: []level{{Node: root, rank: -1}}}
	for _, l := range lines {
		n.read(l)
	}
	n.closeTo(0)
	return root, n.Flaws
}

func (n *nesting) read(l *line) {
	text := strings.TrimSpace(l.text)
	column := len(l.text) - len(strings.TrimLeft(l.text, " "))
	last := &n.open[len(n.open)-1]
	switch {
	case last.written != nil && column > last.rank/2:
		last.written = append(last.written, text)
		return
	case strings.HasPrefix(text, "#"), text == "---":
		return
	case l.text[column] == '\t' && !strings.HasPrefix(text, Hole):
		n.Tabbed = append(n.Tabbed, l.Place)
		return
	}
	for ; text == "-" || strings.HasPrefix(text, "- "); text = strings.TrimLeft(text[1:], " ") {
		n.begin(&Node{Place: l.Place, Item: true}, 2*column+1)
		column += len(text) - len(strings.TrimLeft(text[1:], " "))
	}
	isItem := len(text) < len(strings.TrimSpace(l.text))
	if key := keyPattern().FindStringSubmatch(text); key != nil && !strings.Contains(key[1], " #") {
		n.begin(&Node{Place: l.Place, Key: strings.Trim(key[1], `"'`)}, 2*column)
		text = text[len(key[0]):]
	} else if !isItem {
		n.stray(text, column, l.Place)
		return
	}
	if text = text[len(decoration().FindString(text)):]; text != "" {
		n.open[len(n.open)-1].written = []string{text}
	}
}

// stray takes a line with no key or dash. A filter may indent what it prints, so its column closes nothing.
func (n *nesting) stray(text string, column int, at Place) {
	last := &n.open[len(n.open)-1]
	inBlock := last.written != nil && strings.ContainsAny(last.written[0][:1], "|>")
	// The levels are the file, an ID, a state, an item and an argument.
	const argument = 4
	switch isValue := last.written == nil && len(last.Children) == 0 && len(n.open) > argument; {
	case inBlock && !Known(text):
		last.written = append(last.written, text)
	case Known(text) || isValue:
		if last.written == nil && len(last.Children) == 0 && len(n.open) > 1 {
			last.written = []string{text}
		}
	case len(n.open) <= argument || column <= n.open[argument].rank/2:
		n.Computed = append(n.Computed, at)
	}
}

func (n *nesting) begin(node *Node, rank int) {
	if n.closeTo(rank); len(n.open) > maxDepth {
		n.closeTo(n.open[maxDepth].rank)
	}
	parent := n.open[len(n.open)-1]
	parent.Children = append(parent.Children, node)
	n.open = append(n.open, level{Node: node, rank: rank})
}

func (n *nesting) closeTo(rank int) {
	for n.open[len(n.open)-1].rank >= rank {
		n.open[len(n.open)-1].settle()
		n.open = n.open[:len(n.open)-1]
	}
}

// settle leaves quotes and brackets to YAML.
func (l level) settle() {
	if l.written == nil {
		return
	}
	text := strings.Join(l.written, "\n ")
	switch text[0] {
	case '|', '>':
		l.Text = strings.Join(l.written[1:], "\n")
		l.parsed = value.String(l.Text)
	case '"', '\'', '[', '{':
		if parsed, err := value.ParseYAML("", []byte(text)); err == nil {
			l.fill(value.Entry{Value: parsed}, func(value.Entry) Place { return l.Place })
		} else {
			l.Text = Hole
		}
	default:
		text, _, _ = strings.Cut(text, " #")
		if l.Text = strings.TrimSpace(text); text[0] == '*' {
			l.Text = Hole
		}
	}
}
