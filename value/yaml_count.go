package value

import "bytes"

// fewestNodes estimates from below how many nodes a document has, by counting the punctuation that
// is outside text and comments. The library builds its whole tree before it returns, which for the
// densest file within the size limit would take many seconds and over a gigabyte.
func fewestNodes(data []byte) int {
	counter := nodeCounter{blockText: -1, atStart: true}
	for line := range bytes.Lines(data) {
		counter.scan(bytes.TrimRight(line, " \t\r\n"))
	}
	return counter.nodes
}

type nodeCounter struct {
	nodes     int
	brackets  int  // how many are open
	quote     byte // the open quotation mark, if any
	blockText int  // lines indented further than this belong to a `|` or `>` text; -1 outside one
	atStart   bool // a value may start here
}

func (c *nodeCounter) scan(line []byte) {
	indent := len(line) - len(bytes.TrimLeft(line, " "))
	if c.blockText >= 0 && (len(line) == 0 || indent > c.blockText) {
		return
	}
	c.blockText = -1
	c.atStart = c.atStart || (c.brackets == 0 && c.quote == 0)
	for i := indent; i < len(line); i++ {
		char, endsWord := line[i], i+1 == len(line) || line[i+1] == ' '
		switch {
		case c.quote == '"' && char == '\\':
			i++
		case c.quote != 0:
			if char == c.quote {
				c.quote = 0
			}
		case char == ' ' || char == '\t':
		case char == '#' && (i == 0 || line[i-1] == ' '):
			return
		case char == '\'' && i > 0 && line[i-1] == '\'', c.atStart && (char == '"' || char == '\''):
			c.quote, c.atStart = char, false
		case c.atStart && (char == '&' || char == '!'):
			for i+1 < len(line) && line[i+1] != ' ' {
				i++
			}
		case c.atStart && c.brackets == 0 && (char == '|' || char == '>'):
			c.blockText = indent
			return
		default:
			c.punctuation(char, endsWord)
		}
	}
}

func (c *nodeCounter) punctuation(char byte, endsWord bool) {
	switch {
	case (c.atStart || c.brackets > 0) && (char == '[' || char == '{'):
		c.brackets++
		c.atStart = true
	case c.brackets > 0 && (char == ']' || char == '}'):
		if !c.atStart {
			c.nodes++
		}
		c.brackets--
		c.atStart = false
	case c.atStart && c.brackets > 0 && char == '?':
	case c.brackets > 0 && char == ',', endsWord && (char == ':' || (c.atStart && c.brackets == 0 && (char == '-' || char == '?'))):
		c.nodes++
		c.atStart = true
	default:
		c.atStart = false
	}
}
