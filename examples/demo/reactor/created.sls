welcome:
  local.state.apply:
    - tgt: {{ data['name'] }}
    - args:
      - mods: welcome
      - pillar:
          profile: {{ data['profile'] }}
