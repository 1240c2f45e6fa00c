# Any environment: env.id is a registered id, module:Id or file.py:Class.
id: ???
