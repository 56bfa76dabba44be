package dashboard

import "reflect"

// table holds one panel's rows by id, and notes which of them the page has yet to get.
type table[Row any] struct {
	rows    map[string]*Row
	changed map[string]bool
	// limit, unless zero, is how many rows are kept. order says which goes next.
	limit int
	order []string
}

// changes is what a page must do to its copy of a table.
type changes[Row any] struct {
	Put  []*Row   `json:"put,omitempty"`
	Drop []string `json:"drop,omitempty"`
}

func newTable[Row any](limit int) *table[Row] {
	return &table[Row]{rows: map[string]*Row{}, changed: map[string]bool{}, limit: limit}
}

// put adds a row, or notes that one has been edited.
func (t *table[Row]) put(id string, row *Row) {
	if t.limit > 0 && t.rows[id] == nil {
		if t.order = append(t.order, id); len(t.order) > t.limit {
			t.drop(t.order[0])
			t.order = t.order[1:]
		}
	}
	t.rows[id], t.changed[id] = row, true
}

func (t *table[Row]) drop(id string) {
	if t.rows[id] != nil {
		delete(t.rows, id)
		t.changed[id] = true
	}
}

// replace makes the table hold exactly these rows.
func (t *table[Row]) replace(rows map[string]*Row) {
	for id := range t.rows {
		if rows[id] == nil {
			t.drop(id)
		}
	}
	for id, row := range rows {
		if !reflect.DeepEqual(row, t.rows[id]) {
			t.put(id, row)
		}
	}
}

// flush returns what has changed since the last call, or nil.
func (t *table[Row]) flush() *changes[Row] {
	if len(t.changed) == 0 {
		return nil
	}
	all := &changes[Row]{}
	for id := range t.changed {
		if row := t.rows[id]; row != nil {
			all.Put = append(all.Put, row)
		} else {
			all.Drop = append(all.Drop, id)
		}
	}
	clear(t.changed)
	return all
}
